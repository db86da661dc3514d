# The server, at http://models-serve-svc.inkmill:8000. kustomization.yaml adds `rayClusterConfig`.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: models
  labels: {part: service}
spec:
  serveConfigV2: |
    proxy_location: EveryNode  # KubeRay takes a worker as ready only if its proxy answers.
    http_options:
      host: 0.0.0.0
      port: 8000
    applications:
      - name: inkmill
        import_path: serving.service:build
        route_prefix: /
        args:  # Also cpus, resident and queue, as for `inkmill serve`.
          models: [storybook@champion]
          gpus: 0.25
          replicas: "1-4"
