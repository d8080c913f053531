batch_size: 1  # a job is long, so a free worker takes the next one
