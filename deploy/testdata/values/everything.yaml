replicas: 3
gpus: 1
image: {repository: example.com/math/linalgd, tag: "1.10", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
resources:
  requests: {cpu: 500m}
  limits: {cpu: 4, memory: 16Gi}
tls:
  extraNames: [linalg.example.com, "*.linalg.example.com", 192.0.2.7, "2001:db8::7"]
  clientCASecretName: callers
preload:
  volume:
    persistentVolumeClaim: {claimName: matrices}
  subPath: "2026"
drain: {delaySeconds: 0, timeoutSeconds: 300}
maxCallTime: 1h30m
shares: {search: 3, batch: 0.5}
env: [{name: OTEL_TRACES_EXPORTER, value: none}]
extraArgs: [--log-level=debug, --admission-wait, 2s]
service:
  type: LoadBalancer
  annotations: {example.com/internal: "true"}
clusterDomain: cluster.example.com
grpcRoute:
  enabled: true
  parentRefs: [{name: edge, namespace: gateways, sectionName: grpc}]
  hostnames: [linalg.example.com]
networkPolicy:
  enabled: true
  clients:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: gateways}
  egress:
    - ports: [{port: 4318}]
autoscaling: {enabled: true, maxReplicas: 12, queueWaitMilliseconds: 1500}
serviceMonitor: {enabled: true, labels: {release: monitoring}}
prometheusRule: {enabled: true, labels: {release: monitoring}}
dashboard: {enabled: true}
podLabels: {team: "7"}
podAnnotations: {example.com/note: "a: b"}
podSecurityContext: {fsGroup: 1000}
nodeSelector: {kubernetes.io/arch: amd64}
tolerations: [{key: spot, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 1
        preference:
          matchExpressions: [{key: spot, operator: Exists}]
priorityClassName: serving
runtimeClassName: nvidia
