"""What each family of StableHLO's ops means."""
