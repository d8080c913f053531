ray:
  remote:
    max_retries: 0  # a worker keeps no checkpoint, so a retry would train from the start unasked
