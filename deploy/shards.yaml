# Three shards of one live run. docs/shards.md has the steps.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: simulate-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 5Gi }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: simulate-shards
spec:
  completionMode: Indexed
  # Both are the N of --shard: the shards must run at the same time.
  completions: 3
  parallelism: 3
  # A second try would miss the start time.
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        fsGroup: 65534
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - name: results
          persistentVolumeClaim: { claimName: simulate-results }
      containers:
        - name: shard
          image: simulate:0.1.0
          # A shard that reached a verdict has done its job; the merge gives the run's.
          command: [sh, -c, 'simulate "$@"; code=$?; case $code in 3|4|99) exit 0;; *) exit $code;; esac', sh]
          args:
            - --live
            - --strategy=dlx
            - --qps=3000
            - --threshold=latency_ms.p99 < 250ms
            - --shard=$(JOB_COMPLETION_INDEX)/3
            - --start-at=$(START_AT)
            - --out=/results/$(START_AT)/shard-$(JOB_COMPLETION_INDEX)
          envFrom:
            - configMapRef: { name: simulate }
            - secretRef: { name: simulate }
          # No CPU limit: throttling would make the harness late.
          resources:
            requests: { cpu: "1", memory: 512Mi }
            limits: { memory: 512Mi }
          volumeMounts:
            - { name: results, mountPath: /results }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
