"""The labelling page: a server for a campaign, a review or a sample, and its front end."""
