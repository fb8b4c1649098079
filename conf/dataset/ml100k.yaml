defaults:
  - shared/published
  - _self_

name: ml100k
