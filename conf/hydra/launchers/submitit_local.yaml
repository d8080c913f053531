submitit_folder: ${hydra.sweep.dir}/logs/%j
timeout_min: 43200  # nobody waits for this machine, so a job gets a month
