apiVersion: apps/v1
kind: Deployment
metadata: {name: footpath-attribute-classifier}
spec:
  selector:
    matchLabels: {app: footpath-attribute-classifier}
  template:
    metadata:
      labels: {app: footpath-attribute-classifier}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 300
      securityContext: {runAsNonRoot: true, runAsUser: 10001}
      containers:
        - name: attribute-classifier
          image: footpath:0.1.0
          args: [worker, attribute-classifier]
          envFrom: [{secretRef: {name: footpath}}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          env:
            - {name: FOOTPATH_HEARTBEAT_FILE, value: /tmp/alive}
            - {name: FOOTPATH_THREADS, value: "2"}
          startupProbe: {exec: {command: [test, -e, /tmp/alive]}, failureThreshold: 30}
          livenessProbe: {exec: {command: [sh, -c, "find /tmp/alive -mmin -5 | grep -q ."]}}
---
# This needs an adapter that serves Prometheus series as external metrics.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: footpath-attribute-classifier}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: footpath-attribute-classifier}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: External
      external:
        metric: {name: footpath_queue_length, selector: {matchLabels: {queue: attribute-classifier}}}
        target: {type: AverageValue, averageValue: "2"}
