apiVersion: v2
name: collective
description: Predicts every stream, compares, ranks the gaps and learns, on NATS JetStream
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
