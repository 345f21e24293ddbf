apiVersion: v2
name: collective
description: Predicts every stream, compares, ranks the gaps and learns, on NATS JetStream
type: application
version: 0.2.0-dev
appVersion: 0.2.0.dev0
kubeVersion: ">=1.27.0-0"
