apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../triton]
nameSuffix: -green
labels: [{ pairs: { app.kubernetes.io/instance: green }, includeSelectors: true }]
images: [{ name: synthsift-triton, newName: synthsift-triton-green }]
