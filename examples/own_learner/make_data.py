"""Write scikit-learn's bundled wine data (Aeberhard and Forina, UCI, CC BY 4.0) to wine.csv in the current folder."""

from sklearn.datasets import load_wine

load_wine(as_frame=True).frame.to_csv("wine.csv", index=False)
