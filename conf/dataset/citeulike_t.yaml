defaults:
  - shared/published
  - _self_

name: citeulike_t
