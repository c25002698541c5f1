"""The calibration and the results that sets and intervals share."""
