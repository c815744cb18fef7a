# A site of three data nodes. It needs an image and a Secret: see ../deploying.md.
apiVersion: v1
kind: Service
metadata:
  name: heliograph-peers
spec:
  clusterIP: None
  # A founder is not ready until it has found the others by these names.
  publishNotReadyAddresses: true
  selector: {app: heliograph}
  ports:
    - {name: peer, port: 7500}
---
apiVersion: v1
kind: Service
metadata:
  name: heliograph
spec:
  selector: {app: heliograph}
  ports:
    - {name: api, port: 7400}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: heliograph
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: heliograph}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: heliograph
spec:
  serviceName: heliograph-peers
  replicas: 3
  # The default would wait for the first founder to be ready, which it cannot be alone.
  podManagementPolicy: Parallel
  # A rolling update ignores the disruption budget, and would take a pod while another is down. Use rollout.sh.
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app: heliograph}
  template:
    metadata:
      labels: {app: heliograph}
    spec:
      # Or the Services would add HELIOGRAPH_* variables, which release 1 reads as flags.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: heliograph}
      containers:
        - name: heliograph
          image: heliograph # Where you pushed it.
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          args:
            - serve
            - --name=$(POD)
            - --dir=/data
            - --api=:7400
            - --listen=:7500
            - --advertise=$(POD).heliograph-peers:7500
            - --founders=heliograph-0=heliograph-0.heliograph-peers:7500,heliograph-1=heliograph-1.heliograph-peers:7500,heliograph-2=heliograph-2.heliograph-peers:7500
            - --secret-file=/etc/heliograph/secret
            - --token-file=/etc/heliograph/tokens
          ports:
            - {name: api, containerPort: 7400}
            - {name: peer, containerPort: 7500}
          # There is no liveness probe: a node that cannot go on exits by itself.
          readinessProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 2
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: trust, mountPath: /etc/heliograph, readOnly: true}
      volumes:
        - name: trust
          secret: {secretName: heliograph, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
