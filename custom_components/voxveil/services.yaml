get_speaker:
  fields:
    context_id:
      example: "{{ trigger.user_input.context.id }}"
      selector:
        text:
enroll:
  fields:
    name: &name
      required: true
      selector:
        text:
    person: &person
      selector:
        entity:
          domain: person
    satellite: &satellite
      required: true
      selector:
        entity:
          domain: assist_satellite
    allow_duplicate: &allow_duplicate
      default: false
      selector:
        boolean:
add_speech:
  fields:
    name: *name
    satellite: *satellite
    allow_duplicate: *allow_duplicate
cancel_enrollment:
link:
  fields:
    name: *name
    person: *person
rename:
  fields:
    name: *name
    new_name: *name
remove:
  fields:
    name: *name
