"""Whether a promise still holds, by new labels: a check, and a monitor."""
