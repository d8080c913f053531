"""From a run's Reports to its floors, its threshold, and whether it ships."""
