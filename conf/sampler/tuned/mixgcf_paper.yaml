# @package sampler
defaults:
  - /sampler/mixgcf@_here_
  - _self_

num_candidates: 64
