"""The commands on tables of any size: column roles, and two passes on threads or on Dask."""
