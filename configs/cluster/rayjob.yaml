# One search on a Ray cluster that KubeRay makes for it and then deletes. See docs/clusters.md.
#
#   kubectl apply -f configs/cluster/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: mlhl-search
spec:
  # With --resume, a job that is started again goes on where the last one stopped.
  entrypoint: mlhl search /work/data.arff --time 30m --out /work/result --resume
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}  # Needs KubeRay 1.6 or later.
    enableInTreeAutoscaling: true  # The search asks for as many workers as it can keep busy.
    headGroupSpec:
      rayStartParams:
        # The head's CPUs are for the driver and its MLflow mirror.
        num-cpus: "0"
        disable-usage-stats: "true"
      template:
        spec:
          containers:
            - name: head
              image: registry.example.com/mlhl:0.3.0
              env:
                - name: MLFLOW_TRACKING_URI
                  valueFrom:
                    secretKeyRef: {name: mlhl, key: tracking-uri}
              resources:
                limits: {cpu: "3", memory: 8Gi}
              volumeMounts:
                - {name: work, mountPath: /work}
          volumes:
            - name: work
              persistentVolumeClaim: {claimName: mlhl-work}
    workerGroupSpecs:
      - groupName: workers
        replicas: 1
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: registry.example.com/mlhl:0.3.0
                resources:
                  limits: {cpu: "8", memory: 16Gi}
