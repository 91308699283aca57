apiVersion: v2
name: probeaudit
description: A pool that audits linear probes for many teams. It needs the KubeRay operator, 1.6 or later.
type: application
version: 0.1.0
appVersion: 0.1.0
