# Joins page/ and the chart library into one string in a C++ file.
#   cmake -D MODULES=DIR -D VERSION=TEXT -D OUTPUT=FILE -P embed_page.cmake
cmake_minimum_required(VERSION 3.25)
set(folder ${CMAKE_CURRENT_LIST_DIR}/page)

function(read_all result)
  set(all "")
  foreach(file IN LISTS ARGN)
    file(READ ${file} text)
    string(APPEND all "\n${text}")
  endforeach()
  # A browser does the same before it checks a hash.
  string(REPLACE "\r\n" "\n" all "${all}")
  if(all MATCHES "</[Ss][Cc][Rr]|</[Ss][Tt][Yy]|<!--|\\)unspool_page\"")
    message(FATAL_ERROR "${ARGN}: '${CMAKE_MATCH_0}' cannot be put in the page")
  endif()
  set(${result} "${all}" PARENT_SCOPE)
endfunction()

# As a Content-Security-Policy names an inline script: SHA-256, in base 64.
function(policy_hash result text)
  set(digits ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 hex "${text}")
  set(hash sha256-)
  foreach(bit RANGE 0 252 6)
    math(EXPR at "${bit} / 4")
    string(SUBSTRING ${hex}0 ${at} 2 byte)
    math(EXPR at "0x${byte} >> (2 - ${bit} % 4) & 63")
    string(SUBSTRING ${digits} ${at} 1 digit)
    string(APPEND hash ${digit})
  endforeach()
  set(${result} ${hash}= PARENT_SCOPE)
endfunction()

file(GLOB scripts ${folder}/*.js)
read_all(script ${scripts})
set(script "\"use strict\";${script}")
file(GLOB sheets ${folder}/*.css)
read_all(style ${sheets})
read_all(library ${MODULES}/echarts/dist/echarts.min.js)
foreach(part script style library)
  policy_hash(${part}_hash "${${part}}")
endforeach()

read_all(licences ${MODULES}/echarts/NOTICE ${MODULES}/echarts/LICENSE
         ${MODULES}/echarts/licenses/LICENSE-d3 ${MODULES}/zrender/LICENSE)
string(REPLACE "&" "&amp;" licences "${licences}")
string(REPLACE "<" "&lt;" licences "${licences}")

file(READ ${folder}/page.html page)
string(CONFIGURE "${page}" page @ONLY)
file(WRITE ${OUTPUT} "#include \"output/report/page.h\"

std::string_view unspool::report::page() {
  static constexpr char kPage[] = R\"unspool_page(${page})unspool_page\";
  return {kPage, sizeof kPage - 1};
}
")
