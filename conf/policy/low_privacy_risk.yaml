# @package quality_gate
# The model's losses say little about which rows it trained on.
schema_version: quality-policy/v1
privacy:
  require_audit: true
  max_level: low
