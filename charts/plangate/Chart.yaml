apiVersion: v2
name: plangate
description: Approves OLM InstallPlans by policy.
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [olm, installplan, operatorpolicy, openshift]
annotations:
  artifacthub.io/license: Apache-2.0
