"""Run folders: one checksummed Zarr record per mesh and per solve."""
