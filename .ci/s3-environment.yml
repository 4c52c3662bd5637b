# An S3 server for the tests, and a peer for the benchmark. `make test` installs them into .conda-s3/.
name: quire-s3
channels:
  - conda-forge
dependencies:
  - minio-server
  - rclone
