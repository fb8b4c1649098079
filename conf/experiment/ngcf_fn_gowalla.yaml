# @package _global_
# The ablation NGCF-fn of He et al. (SIGIR 2020).
defaults:
  - ngcf_gowalla
  - override /model: tuned/ngcf_fn
