"""Agent traces: their readers, their strata, and the selection of a cohort."""
