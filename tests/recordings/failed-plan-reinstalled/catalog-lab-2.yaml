defaultChannel: stable
name: cedar
schema: olm.package
---
entries:
- name: cedar.v1.0.0
- name: cedar.v1.1.0
  replaces: cedar.v1.0.0
name: stable
package: cedar
schema: olm.channel
---
image: registry.example.com/cedar-bundle:v1.0.0
name: cedar.v1.0.0
package: cedar
properties:
- type: olm.gvk
  value:
    group: cedar.example.com
    kind: Cedar
    version: v1
- type: olm.package
  value:
    packageName: cedar
    version: 1.0.0
- type: olm.csv.metadata
  value:
    displayName: Cedar
    installModes:
    - supported: true
      type: OwnNamespace
    - supported: true
      type: SingleNamespace
    - supported: true
      type: AllNamespaces
schema: olm.bundle
---
image: registry.example.com/cedar-bundle:v1.1.0
name: cedar.v1.1.0
package: cedar
properties:
- type: olm.gvk
  value:
    group: cedar.example.com
    kind: Cedar
    version: v1
- type: olm.package
  value:
    packageName: cedar
    version: 1.1.0
- type: olm.bundle.object
  value:
    data: eyJhcGlWZXJzaW9uIjogIm9wZXJhdG9ycy5jb3Jlb3MuY29tL3YxYWxwaGExIiwgImtpbmQiOiAiQ2x1c3RlclNlcnZpY2VWZXJzaW9uIiwgIm1ldGFkYXRhIjogeyJuYW1lIjogImNlZGFyLnYxLjEuMCIsICJhbm5vdGF0aW9ucyI6IHt9fSwgInNwZWMiOiB7ImRpc3BsYXlOYW1lIjogIkNlZGFyIiwgInZlcnNpb24iOiAiMS4xLjAiLCAiaW5zdGFsbE1vZGVzIjogW3sidHlwZSI6ICJPd25OYW1lc3BhY2UiLCAic3VwcG9ydGVkIjogdHJ1ZX0sIHsidHlwZSI6ICJTaW5nbGVOYW1lc3BhY2UiLCAic3VwcG9ydGVkIjogdHJ1ZX0sIHsidHlwZSI6ICJBbGxOYW1lc3BhY2VzIiwgInN1cHBvcnRlZCI6IHRydWV9XSwgImN1c3RvbXJlc291cmNlZGVmaW5pdGlvbnMiOiB7Im93bmVkIjogW3sibmFtZSI6ICJjZWRhcnMuY2VkYXIuZXhhbXBsZS5jb20iLCAia2luZCI6ICJDZWRhciIsICJ2ZXJzaW9uIjogInYxIn1dfSwgImluc3RhbGwiOiB7InN0cmF0ZWd5IjogImRlcGxveW1lbnQiLCAic3BlYyI6IHsicGVybWlzc2lvbnMiOiBbeyJzZXJ2aWNlQWNjb3VudE5hbWUiOiAiY2VkYXIiLCAicnVsZXMiOiBbeyJhcGlHcm91cHMiOiBbIiJdLCAicmVzb3VyY2VzIjogWyJjb25maWdtYXBzIl0sICJ2ZXJicyI6IFsiZ2V0Il19XX1dLCAiZGVwbG95bWVudHMiOiBbeyJuYW1lIjogImNlZGFyIiwgInNwZWMiOiB7InNlbGVjdG9yIjogeyJtYXRjaExhYmVscyI6IHsiYXBwIjogImNlZGFyIn19LCAidGVtcGxhdGUiOiB7Im1ldGFkYXRhIjogeyJsYWJlbHMiOiB7ImFwcCI6ICJjZWRhciJ9fSwgInNwZWMiOiB7InNlcnZpY2VBY2NvdW50TmFtZSI6ICJjZWRhciIsICJjb250YWluZXJzIjogW3sibmFtZSI6ICJtYW5hZ2VyIiwgImltYWdlIjogInJlZ2lzdHJ5LmV4YW1wbGUuY29tL2NlZGFyOnYxLjEuMCJ9XX19fX1dfX19fQ==
- type: olm.bundle.object
  value:
    data: eyJhcGlWZXJzaW9uIjogImFwaWV4dGVuc2lvbnMuazhzLmlvL3YxIiwgImtpbmQiOiAiQ3VzdG9tUmVzb3VyY2VEZWZpbml0aW9uIiwgIm1ldGFkYXRhIjogeyJuYW1lIjogImNlZGFycy5jZWRhci5leGFtcGxlLmNvbSJ9LCAic3BlYyI6IHsiZ3JvdXAiOiAiY2VkYXIuZXhhbXBsZS5jb20iLCAic2NvcGUiOiAiTmFtZXNwYWNlZCIsICJuYW1lcyI6IHsia2luZCI6ICJDZWRhciIsICJwbHVyYWwiOiAiY2VkYXJzIn0sICJ2ZXJzaW9ucyI6IFt7Im5hbWUiOiAidjEiLCAic2VydmVkIjogdHJ1ZSwgInN0b3JhZ2UiOiB0cnVlLCAic2NoZW1hIjogeyJvcGVuQVBJVjNTY2hlbWEiOiB7InR5cGUiOiAib2JqZWN0In19fV19fQ==
- type: olm.bundle.object
  value:
    data: eyJhcGlWZXJzaW9uIjogInYxIiwgImtpbmQiOiAiU2VydmljZSIsICJtZXRhZGF0YSI6IHsibmFtZSI6ICJjZWRhci1tZXRyaWNzIn0sICJzcGVjIjogeyJwb3J0cyI6IFt7InBvcnQiOiA5OTk5OX1dfX0=
schema: olm.bundle
