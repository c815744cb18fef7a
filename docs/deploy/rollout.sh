#!/bin/sh
# Replaces the pods of kubernetes.yaml that run an older template, without ever taking
# one while another is down. See ../deploying.md.
#
#   rollout.sh [NAMESPACE]
set -eu
namespace=${1:-default}
k() { kubectl --namespace "$namespace" "$@"; }
of_set() { k get statefulset heliograph --output "jsonpath=$1"; }

k wait statefulset/heliograph --for "jsonpath={.status.observedGeneration}=$(of_set '{.metadata.generation}')"
revision=$(of_set '{.status.updateRevision}')
last_said=
while :; do
  outdated=$(k get pods --selector "app=heliograph,controller-revision-hash!=$revision" --output 'jsonpath={.items[*].metadata.name}')
  [ -n "$outdated" ] || break
  said=
  for pod in $outdated; do
    # An eviction, unlike a deletion, is refused if the disruption budget has nothing to spare.
    if answer=$(printf '{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"%s"}}' "$pod" |
      k create --raw "/api/v1/namespaces/$namespace/pods/$pod/eviction" --filename - 2>&1); then
      answer="is being replaced"
    fi
    said="$said$pod: $answer
"
  done
  [ "$said" = "$last_said" ] || printf '%s' "$said"
  last_said=$said
  sleep 2
done
k wait statefulset/heliograph --timeout 1h --for "jsonpath={.status.updatedReplicas}=$(of_set '{.spec.replicas}')"
k wait pods --selector app=heliograph --timeout 1h --for condition=Ready
