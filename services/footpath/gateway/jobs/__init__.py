"""Running jobs: their queue, their stages, and the coordinator that moves them on."""
