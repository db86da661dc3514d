# Apply one part at a time, `base` first. The others are `cluster`, `job` and `service`. See docs/deploying.md.
#   kubectl apply -k cluster/kubernetes -l part=base
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: inkmill

images:
  - name: inkmill
    newName: inkmill  # The repository to which you pushed the tags `cpu` and `cuda`.

resources:
  - base.yaml
  - mlflow.yaml
  - network.yaml
  - raycluster.yaml
  - rayjob.yaml
  - rayservice.yaml

# The job and the service each start a cluster of their own, with the nodes of raycluster.yaml.
replacements:
  - source: {kind: RayCluster, fieldPath: spec}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.rayClusterSpec]
        options: {create: true}
      - select: {kind: RayService}
        fieldPaths: [spec.rayClusterConfig]
        options: {create: true}
