# The secret `footpath` holds the variables that docs/operations.md lists.
apiVersion: apps/v1
kind: Deployment
metadata: {name: footpath-gateway}
spec:
  replicas: 2
  selector:
    matchLabels: {app: footpath-gateway}
  template:
    metadata:
      labels: {app: footpath-gateway}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 300
      securityContext: {runAsNonRoot: true, runAsUser: 10001}
      containers:
        - name: gateway
          image: footpath:0.1.0
          args: [gateway, --host, 0.0.0.0, --port, "8000"]
          envFrom: [{secretRef: {name: footpath}}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          ports: [{name: http, containerPort: 8000}]
          startupProbe: {httpGet: {path: /healthz, port: http}, failureThreshold: 30}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 10}
---
apiVersion: v1
kind: Service
metadata: {name: footpath}
spec:
  selector: {app: footpath-gateway}
  ports: [{port: 8000, targetPort: http}]
