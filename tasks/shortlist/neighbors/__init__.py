"""Nearest neighbours by Euclidean distance, exact or through pynndescent."""

from shortlist.neighbors._index import knn_graph

__all__ = ["knn_graph"]
