"""Each program's arithmetic, written once. The peers' versions are derived from it."""
