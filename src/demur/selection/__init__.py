"""Accept or abstain, with a guarantee on the error among the accepted rows."""
