homeassistant:
  internal_url: http://127.0.0.1:PORT
http:
  server_host: [127.0.0.1]
  server_port: PORT
api:
config:
webhook:
person:
  - { id: ada, name: Ada }
house:
intent_script: !include intents.yaml
template: !include sensors.yaml
automation: !include automations.yaml
