# The Hydra app that launches a study's jobs. It is no part of a plan.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null
  job:
    chdir: false
  sweep:
    # Hydra makes a folder for each job, wherever the job runs. Ours need none, and this one exists.
    subdir: /
