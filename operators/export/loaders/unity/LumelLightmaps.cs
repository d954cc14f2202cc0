// Add to the root of the imported scene.glb. Assign lightmaps.json, and each page's image in order.
// Import the images with Texture Type: Lightmap, and the model with Generate Lightmap UVs off.
// For a player build, set Graphics > Lightmap Modes to Custom, or the lightmap shaders are stripped.
using System;
using System.Linq;
using UnityEngine;

[ExecuteAlways]
public class LumelLightmaps : MonoBehaviour
{
    public TextAsset manifest;
    public Texture2D[] pages = { };

    [Serializable] class Entry { public string name; public int page; public float vertex_scale; }
    [Serializable] class Manifest { public Entry[] objects; }

    void OnEnable()
    {
        if (manifest == null) return;
        var lightmaps = LightmapSettings.lightmaps.ToList();
        foreach (var page in pages.Where(page => lightmaps.All(data => data.lightmapColor != page)))
            lightmaps.Add(new LightmapData { lightmapColor = page });
        LightmapSettings.lightmaps = lightmaps.ToArray();
        if (lightmaps.Any(data => data.lightmapDir == null))
            LightmapSettings.lightmapsMode = LightmapsMode.NonDirectional;

        var renderers = GetComponentsInChildren<Renderer>(true).ToLookup(renderer => renderer.name);
        foreach (var entry in JsonUtility.FromJson<Manifest>(manifest.text).objects.Where(entry => entry.vertex_scale == 0))
        {
            foreach (var renderer in renderers[entry.name])
            {
                renderer.lightmapIndex = lightmaps.FindIndex(data => data.lightmapColor == pages[entry.page]);
                renderer.lightmapScaleOffset = new Vector4(1, 1, 0, 0);
            }
        }
    }
}
