apiVersion: v1
kind: Namespace
metadata:
  name: inkmill
  labels:
    part: base
    pod-security.kubernetes.io/enforce: restricted
---
# Every Ray pod runs as this account. Tie it to a cloud role that may read and write the bucket.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: inkmill
  labels: {part: base}
---
# Every Ray pod's environment. Keys belong in the Secret `inkmill`, which is made by hand.
apiVersion: v1
kind: ConfigMap
metadata:
  name: inkmill
  labels: {part: base}
data:
  INKMILL_STORAGE: s3://YOUR-BUCKET/inkmill
  MLFLOW_TRACKING_URI: http://mlflow:5000
