"""For the people around the model: plans, plots, the page, and the review round trip."""
