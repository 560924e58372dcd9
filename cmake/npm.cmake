# Installs what the package-lock.json in `source` names, into `destination`/node_modules, when the
# target `name` is built. None of the packages' scripts is run.
function(unspool_npm name source destination)
  set(manifests ${source}/package.json ${source}/package-lock.json)
  add_custom_command(
    OUTPUT ${destination}/installed
    COMMAND ${CMAKE_COMMAND} -E make_directory ${destination}
    COMMAND ${CMAKE_COMMAND} -E copy ${manifests} ${destination}
    COMMAND ${CMAKE_COMMAND} -E chdir ${destination} npm ci --ignore-scripts --include=dev
            --prefer-offline --no-audit --no-fund --no-update-notifier --loglevel=error
    COMMAND ${CMAKE_COMMAND} -E touch ${destination}/installed
    DEPENDS ${manifests}
    COMMENT "Installing ${name} with npm"
    VERBATIM)
  add_custom_target(${name} DEPENDS ${destination}/installed)
endfunction()
