# Three hosts. Build and push the image of packaging/Dockerfile, name it below, and then:
#   kubectl create secret generic ichido --from-literal=ICHIDO_BROKERS=kafka:9092 \
#     --from-literal=ICHIDO_ADMIN_TOKEN=… --from-literal=ICHIDO_METRICS_TOKEN=…
#   kubectl apply -f packaging/kubernetes.yaml
apiVersion: v1
kind: Service
metadata:
  name: ichido
spec:
  clusterIP: None
  selector: { app: ichido }
  ports:
    - { name: http, port: 8420 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ichido
spec:
  maxUnavailable: 1
  # While Kafka is down no host is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app: ichido }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ichido
spec:
  serviceName: ichido
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: ichido }
  template:
    metadata:
      labels: { app: ichido }
    spec:
      # The Service's name would otherwise set variables that start with ICHIDO_.
      enableServiceLinks: false
      # Keep this above --shutdown-seconds.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: ichido }
      containers:
        - name: ichido
          image: ichido:0.1.0
          envFrom:
            - secretRef: { name: ichido }
          ports:
            - { name: http, containerPort: 8420 }
          # Liveness never depends on Kafka: a restart would not bring it back.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 2Gi }
            # Guests get half of this together, and a compile two thirds of what is free.
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/ichido }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
