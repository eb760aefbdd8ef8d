# The stored history, in format 1. Every later release must read this file as it is.
apiVersion: v1
kind: ConfigMap
metadata:
  name: plangate-history.operators.acorn
  namespace: plangate
  labels:
    plangate/history: "1"
data:
  "000001": '{"approvedBy":"plangate","changes":null,"csvUID":"2","digest":null,"expedited":false,"from":null,"generation":1,"namespace":"operators","outcome":"Succeeded","package":"acorn","plan":"install-8tqbn","planUID":"1","policy":"policies/acorn","reason":null,"revision":null,"time":"2026-11-02T09:14:05Z","to":"acorn.v1.0.0","version":"1.0.0"}'
  "000002": '{"approvedBy":"plangate","changes":{"SensitivePermissions":"cluster: get, list on secrets (reads Secrets)"},"csvUID":"4","digest":null,"expedited":true,"from":"acorn.v1.0.0","generation":2,"namespace":"operators","outcome":"Succeeded","package":"acorn","plan":"install-x7k2p","planUID":"3","policy":"policies/acorn","reason":"a security fix","revision":"4f2a9c1","time":"2026-11-21T22:00:01.204511Z","to":"acorn.v1.1.0","version":"1.1.0"}'
  "000003": '{"approvedBy":"other","changes":null,"csvUID":"6","digest":null,"expedited":false,"from":"acorn.v1.1.0","generation":2,"namespace":"operators","outcome":"Failed","package":"acorn","plan":"install-m4wzd","planUID":"5","policy":"policies/acorn","reason":"incident 42","revision":null,"time":"2026-12-04T03:12:40Z","to":"acorn.v1.2.0","version":"1.2.0"}'
  approving: '{"approvedBy":"plangate","changes":null,"csvUID":null,"digest":null,"expedited":false,"from":"acorn.v1.1.0","generation":3,"namespace":"operators","outcome":"InProgress","package":"acorn","plan":null,"planUID":null,"policy":"policies/acorn","reason":null,"revision":null,"time":"2026-12-05T10:00:00Z","to":"acorn.v1.2.1","version":"1.2.1"}'
