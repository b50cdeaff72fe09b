{{- include "linalgd.validate" . }}
{{- $name := include "linalgd.name" . }}
{{- $selector := include "linalgd.selector" . }}
{{- $tag := .Chart.AppVersion }}
{{- $resources := deepCopy .Values.resources }}
{{- $tolerations := .Values.tolerations | default list }}
{{- if .Values.gpus }}
  {{- $tag = printf "%s-cuda" $tag }}
  {{- if not (include "linalgd.namesGPUs" .) }}
    {{- $_ := set $resources.limits "nvidia.com/gpu" .Values.gpus }}
  {{- end }}
  {{- $tolerations = append $tolerations (dict "key" "nvidia.com/gpu" "operator" "Exists" "effect" "NoSchedule") }}
{{- end }}
{{- /* Each is mounted at /etc/linalgd/KEY, whole, so that the daemon sees it change. */}}
{{- $secrets := dict }}
{{- if .Values.tls.enabled }}
  {{- $_ := set $secrets "tls" (.Values.tls.secretName | default (printf "%s-tls" $name)) }}
{{- end }}
{{- with .Values.tls.clientCASecretName }}
  {{- $_ := set $secrets "client-ca" . }}
{{- end }}
{{- if .Values.tokens.enabled }}
  {{- $_ := set $secrets "tokens" (.Values.tokens.secretName | default (printf "%s-tokens" $name)) }}
{{- end }}
{{- $keys := dict "tls" (list "tls.crt" "tls.key") "client-ca" (list "ca.crt") "tokens" (list "tokens") }}
apiVersion: apps/v1
kind: Deployment
{{ include "linalgd.metadata" (dict "root" .) }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- else }}
  {{- /* The count in force: removing the field in an upgrade would reset it to 1. */}}
  {{- with lookup "apps/v1" "Deployment" .Release.Namespace $name }}
  replicas: {{ .spec.replicas }}
  {{- end }}
  {{- end }}
  # Clients must learn of a new pod before the last old one goes. gRPC looks a
  # name up at most every 30 s, and cluster DNS may cache for 30 s more.
  minReadySeconds: 60
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      # With no GPU to spare, a new pod can only start in an old one's place.
      maxUnavailable: {{ min 1 .Values.gpus }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (fromYaml $selector) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      # A Service called linalgd would add LINALGD_PORT and more to the daemon's own variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.timeoutSeconds 5 }}
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "affinity" "priorityClassName" "runtimeClassName" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with $tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
        {{- end }}
      containers:
        - name: linalgd
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default $tag) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --listen=:7070
            - --metrics-listen=:7071
            {{- /* Named, so that a GPU that does not work stops the start. */}}
            - --devices=cpu{{ if .Values.gpus }},cuda{{ end }}
            - --memory-limit={{ include "linalgd.memoryLimit" . }}
            - --drain-delay={{ .Values.drain.delaySeconds }}s
            - --drain-timeout={{ .Values.drain.timeoutSeconds }}s
            {{- with .Values.maxCallTime }}
            - --max-call-time={{ . }}
            {{- end }}
            {{- range $identity, $weight := .Values.shares }}
            - {{ printf "--share=%s=%v" $identity $weight | quote }}
            {{- end }}
            {{- if .Values.tls.enabled }}
            - --tls-cert=/etc/linalgd/tls/tls.crt
            - --tls-key=/etc/linalgd/tls/tls.key
            {{- end }}
            {{- if .Values.tls.clientCASecretName }}
            - --tls-client-ca=/etc/linalgd/client-ca/ca.crt
            {{- end }}
            {{- if .Values.tokens.enabled }}
            - --token-file=/etc/linalgd/tokens/tokens
            {{- end }}
            {{- if .Values.preload.volume }}
            - --preload=/var/lib/linalgd/preload
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: grpc, containerPort: 7070}
            - {name: metrics, containerPort: 7071}
          # The port opens once the devices have passed their checks. Preloads come
          # later, and hold back only readiness.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          # Fails after a CUDA error that only a new process recovers from.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml $resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            {{- range $volume, $_ := $secrets }}
            - {name: {{ $volume }}, mountPath: /etc/linalgd/{{ $volume }}, readOnly: true}
            {{- end }}
            {{- if .Values.preload.volume }}
            - name: preload
              mountPath: /var/lib/linalgd/preload
              {{- with .Values.preload.subPath }}
              subPath: {{ quote . }}
              {{- end }}
              readOnly: true
            {{- end }}
      volumes:
        {{- range $volume, $secret := $secrets }}
        - name: {{ $volume }}
          secret:
            secretName: {{ quote $secret }}
            items:
              {{- range get $keys $volume }}
              - {key: {{ . }}, path: {{ . }}}
              {{- end }}
        {{- end }}
        {{- with .Values.preload.volume }}
        - name: preload
          {{- toYaml . | nindent 10 }}
        {{- end }}
