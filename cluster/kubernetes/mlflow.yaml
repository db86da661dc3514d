# MLflow has no login. network.yaml keeps everything but Ray's pods away from it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: mlflow
  labels: {part: base}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mlflow
  labels: {part: base}
spec:
  replicas: 1
  strategy: {type: Recreate}  # Only one pod may have the SQLite file open.
  selector:
    matchLabels: {app: mlflow}
  template:
    metadata:
      labels: {app: mlflow}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # They would set MLFLOW_PORT to a URL.
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mlflow
          image: inkmill:cpu
          command:
            - mlflow
            - server
            - --host=0.0.0.0
            - --port=5000
            - --workers=2
            - --backend-store-uri=sqlite:////var/lib/mlflow/mlflow.db
            - --artifacts-destination=/var/lib/mlflow/artifacts
            - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
          env:
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
          ports:
            - {name: http, containerPort: 5000}
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/mlflow}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: mlflow}
---
apiVersion: v1
kind: Service
metadata:
  name: mlflow
  labels: {part: base}
spec:
  type: ClusterIP
  selector: {app: mlflow}
  ports:
    - {name: http, port: 5000, targetPort: http}
