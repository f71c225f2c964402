apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../triton]
nameSuffix: -blue
labels: [{ pairs: { app.kubernetes.io/instance: blue }, includeSelectors: true }]
images: [{ name: synthsift-triton, newName: synthsift-triton-blue }]
