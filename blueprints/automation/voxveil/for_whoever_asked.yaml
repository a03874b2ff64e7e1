blueprint:
  name: Do this for whoever asked
  description: >-
    Runs actions for the person who spoke a sentence. They can use `speaker`, the name, and
    `person`, the linked person's entity id or none. Never use a voice to open a lock.
  domain: automation
  homeassistant:
    min_version: 2026.12.0
  input:
    sentences:
      name: Sentences
      description: For example, "play my music".
      selector:
        text:
          multiple: true
    for_speaker:
      name: For a known speaker
      selector:
        action:
    for_anybody_else:
      name: For a guest, a typed command or an unclear voice
      default:
        - set_conversation_response: Sorry, I do not know who is asking.
      selector:
        action:

mode: parallel
triggers:
  - trigger: conversation
    command: !input sentences
actions:
  - action: voxveil.get_speaker
    data:
      context_id: "{{ trigger.user_input.context.id }}"
    response_variable: heard
  - variables:
      speaker: "{{ heard.speaker }}"
      person: "{{ heard.person }}"
  - if: "{{ heard.speaker is not none }}"
    then: !input for_speaker
    else: !input for_anybody_else
