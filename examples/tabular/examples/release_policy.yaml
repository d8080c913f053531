schema_version: release-policy/v1
id: partner-review
enabled: true
include_quality_gate: true
slices:
  new_site: {column: site, value: external}
