filenames:
  - /var/log/edgeids/eve.json
# The file is made with the first alert.
force_inotify: true
labels:
  type: edgeids
