"""An archive of the log in Parquet, and the fields that SQL over it gives to users and items."""
