# Merges the shards and applies the gate. It fails if the gate does, or if a shard is missing.
apiVersion: batch/v1
kind: Job
metadata:
  name: simulate-merge
spec:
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
        - name: merge
          image: simulate:0.1.0
          command: [sh, -c, 'simulate report "$1"/shard-* --out "$1"/merged', sh]
          args:
            - /results/$(START_AT)
          envFrom:
            - configMapRef: { name: simulate }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 512Mi }
          volumeMounts:
            - { name: results, mountPath: /results }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
