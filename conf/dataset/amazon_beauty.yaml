defaults:
  - shared/published
  - _self_

name: amazon_beauty
