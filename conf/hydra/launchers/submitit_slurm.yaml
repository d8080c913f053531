submitit_folder: ${hydra.sweep.dir}/logs/%j
max_num_timeout: 3  # a job that runs out of time is queued again, and resumes from its checkpoint
