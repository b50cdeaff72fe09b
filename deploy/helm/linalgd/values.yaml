# An unknown name is an error. docs/kubernetes.md covers installing and upgrading.

# They are spread over nodes and zones, and evicted one at a time. With
# autoscaling, this is the least number.
replicas: 2

# NVIDIA GPUs for each replica. With 0 it computes on the CPU. Otherwise the pod
# tolerates the nvidia.com/gpu taint, and a GPU that does not work stops its start.
# For MIG, also name the slice in resources.limits.
gpus: 0

image:
  repository: linalgd
  # Empty means the chart's appVersion, with -cuda appended if there are GPUs.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The daemon's --memory-limit is worked out from limits.memory, unless extraArgs
# sets it. Without a CPU limit, kernels use all of the node's cores.
resources:
  requests:
    cpu: 1
  limits:
    memory: 4Gi

tls:
  enabled: true
  # A Secret with tls.crt and tls.key. Empty means a generated certificate.
  secretName: ""
  # DNS names and IP addresses for the generated certificate, beside the Services'
  # and loopback. An upgrade keeps the authority, so new names need no change in clients.
  extraNames: []
  # A Secret with ca.crt. Naming one turns on mutual TLS.
  clientCASecretName: ""

tokens:
  enabled: true
  # A Secret whose key "tokens" has a line NAME:TOKEN for each caller. Empty
  # means one generated token.
  secretName: ""

preload:
  # Any volume source, such as {persistentVolumeClaim: {claimName: matrices}}.
  # Its tensor files become @NAME.
  volume: {}
  # The folder within the volume.
  subPath: ""

# A terminating replica goes on serving for the delay, then waits for calls
# under way until the timeout. The pod's grace period covers both.
drain:
  delaySeconds: 5
  timeoutSeconds: 25

# How long a call may last, such as 30m, or 0s for no limit. Empty means 10m.
maxCallTime: ""

# Weights of identities, such as {search: 3}. The others weigh 1.
shares: {}

# The container's variables, such as OTEL_EXPORTER_OTLP_ENDPOINT for traces.
env: []

# More flags for the daemon. They win over the chart's own.
extraArgs: []

service:
  type: ClusterIP
  annotations: {}
clusterDomain: cluster.local

# A GRPCRoute, and with TLS a BackendTLSPolicy. Needs Gateway API 1.4 or later.
# It routes linalg.v1.Linalg, without health or reflection. The gateway verifies the
# replicas as SERVICE.NAMESPACE.svc, so a certificate of your own must cover that name.
# With mutual TLS the gateway needs a client certificate, and tokens tell callers apart.
# Lift the gateway's own limits on the size and duration of a request.
grpcRoute:
  enabled: false
  parentRefs: []
  hostnames: []
  # With tls.secretName: a ConfigMap whose ca.crt verifies that certificate.
  caConfigMapName: ""

# clients and scrapers hold NetworkPolicy peers, and an empty list admits nobody.
# egress holds whole rules; without any, the pods may open no connection.
# Add your gateway to clients, and rules for DNS and a trace collector to egress.
networkPolicy:
  enabled: false
  clients:
    - podSelector: {}
  scrapers:
    - namespaceSelector: {}
  egress: []

# Needs the pod metric linalgd_queue_wait_mean_seconds from a metrics adapter.
# Replicas are added while the mean wait for a device is longer than
# queueWaitMilliseconds. Waiting for memory does not count.
autoscaling:
  enabled: false
  maxReplicas: 8
  queueWaitMilliseconds: 50

# The labels are those by which the Prometheus Operator or Grafana selects.
# One dashboard serves all releases.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# These go into the pod as they are.
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
runtimeClassName: ""
