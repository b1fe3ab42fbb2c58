# The folds and noise of the preset cimap-real, so that the two runs can be joined.
name: balancer-real
description: The recommended sampler before the CIMAP paper's learners, on data with real candidates.
seed: 0
folds: 10
task: partial-label
scale: none
datasets:
  - name: fgnet
    find: [FG-NET.mat, fgnet.mat, fg_net.mat]
    origin: &palm "Min-Ling Zhang's PALM group, http://palm.seu.edu.cn/zhangml"
    max_imbalance: 50
  - name: lost
    find: lost.mat
    origin: *palm
    max_imbalance: 50
  - name: msrcv2
    find: MSRCv2.mat
    origin: *palm
    max_imbalance: 50
  - name: birdsong
    find: [BirdSong.mat, bird song.mat, bird_song.mat]
    origin: *palm
    max_imbalance: 50
    scale: minmax  # its features' spreads differ by a factor of ten million
samplers: [none, auto]
learners: [plknn, plsvm, clpl, ipal]
