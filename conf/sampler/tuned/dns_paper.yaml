# @package sampler
defaults:
  - /sampler/dns@_here_
  - _self_

num_candidates: 64
